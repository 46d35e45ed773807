//! Finding a request's route. actix's own router would compile a regular expression for each path on each of its threads,
//! and try them one by one.

use std::{collections::BTreeMap, sync::Arc};

use actix_web::{
    HttpRequest, HttpResponse,
    http::{Method, StatusCode, header},
    web,
};
use percent_encoding::percent_decode_str;

use super::{
    handler::RoutedRequest,
    observe::observed,
    problem::Problem,
    route_table::{ApiRoute, RouteTarget, Routes},
};
use crate::server::Server;

type Mount = dyn Fn(&mut web::ServiceConfig) + Send + Sync;

/// The routes of each path.
pub struct Router {
    paths: matchit::Router<Vec<ApiRoute>>,
    mounts: Vec<Box<Mount>>,
}

impl ApiRoute {
    fn methods(&self) -> impl Iterator<Item = Method> {
        let is_open_read = self.method == Method::GET && self.kinds.is_none();
        [self.method.clone()].into_iter().chain(is_open_read.then_some(Method::HEAD))
    }
}

impl Router {
    pub fn new(routes: Routes) -> Self {
        let mut router = Self { paths: matchit::Router::new(), mounts: Vec::new() };
        let mut paths = BTreeMap::new();
        for route in routes.routes {
            if let ApiRoute { serve: RouteTarget::Service(mount, tokens), path, .. } = route {
                router.mounts.push(Box::new(move |app| mount(app, path, tokens)));
            }
            paths.entry(route.path).or_insert_with(Vec::new).push(route);
        }
        for (path, routes) in paths {
            // A person's name may hold slashes, so it takes the rest of the path.
            let path = path.replace("/people/{name}", "/people/{*name}");
            router.paths.insert(path, routes).expect("no two paths of the table match the same requests");
        }
        router
    }

    pub fn mount(self: &Arc<Self>, app: &mut web::ServiceConfig) {
        for mount in &self.mounts {
            mount(app);
        }
        let router = self.clone();
        app.default_service(web::to(move |request, payload, server| router.clone().serve(request, payload, server)));
    }

    async fn serve(
        self: Arc<Self>,
        request: HttpRequest,
        payload: web::Payload,
        server: web::Data<Server>,
    ) -> HttpResponse {
        // actix has decoded all of this path but `%`, `/` and `+`.
        let found = self.paths.at(request.match_info().as_str());
        let Some(found) = found.ok().filter(|found| found.params.iter().all(|(_, value)| !value.is_empty())) else {
            return Problem::new(StatusCode::NOT_FOUND, "not_found", "there is no such route; see /openapi.json")
                .response();
        };
        let route = found.value.iter().find(|route| route.methods().any(|method| method == request.method()));
        let Some(&ApiRoute { serve: RouteTarget::Handler(ref handle), checks, status, path, .. }) = route else {
            return wrong_method(found.value);
        };
        let parameters =
            found.params.iter().map(|(_, value)| percent_decode_str(value).decode_utf8_lossy().into()).collect();
        let handled =
            handle(RoutedRequest { request: request.clone(), payload, server: server.clone(), parameters, checks });
        let answer = async {
            match handled.await {
                Ok(mut response) => {
                    *response.status_mut() = status;
                    response
                }
                Err(problem) => problem.response(),
            }
        };
        observed(&request, server.services.context.world(), path, answer).await
    }
}

fn wrong_method(routes: &[ApiRoute]) -> HttpResponse {
    let allowed =
        routes.iter().flat_map(ApiRoute::methods).map(|method| method.to_string()).collect::<Vec<_>>().join(", ");
    let mut response =
        Problem::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", format!("this path takes {allowed}"))
            .response();
    if let Ok(allowed) = allowed.try_into() {
        response.headers_mut().insert(header::ALLOW, allowed);
    }
    response
}
